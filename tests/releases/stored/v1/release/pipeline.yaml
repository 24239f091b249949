name: chat
version: 1.10
steps:
  clean:
    command: clean-instructions
    data: chat.jsonl
    annotations: instances.json
    images: photos
