"""CLIP-blind pairs: alike to a contrastive encoder, different to a self-supervised one."""
