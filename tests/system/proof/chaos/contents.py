"""What the files hold. It follows from a label, so the audit needs nothing from Sureloop to judge one."""

import io
import random

from PIL import Image

# Over the size at which a result goes to storage.
_TEXT_BYTES = 40_000
_IMAGE_SIZE = (32, 24)


def text_of(label):
    return random.Random(label).randbytes(_TEXT_BYTES // 2).hex()


def document_of(label):
    return b"form" + random.Random(label).randbytes(5000)


def image_of(label):
    width, height = _IMAGE_SIZE
    image = Image.frombytes("RGB", _IMAGE_SIZE, random.Random(label).randbytes(3 * width * height))
    image.save(png := io.BytesIO(), "PNG")
    return png.getvalue()


def pixels_in(image):
    return Image.open(io.BytesIO(image)).convert("RGB").tobytes()
