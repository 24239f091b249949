"""`clean-instructions`. Each batch is screened, flagged, and then edited by its flags."""
