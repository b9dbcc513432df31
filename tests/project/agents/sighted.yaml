instructions: You have a second model for images.
model: openai/words
vision_model: openai/pictures
stages:
  - {name: look}
  - {name: write, images: false}
