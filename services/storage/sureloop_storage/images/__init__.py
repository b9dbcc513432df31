"""Turn an upload into a copy to keep and pictures that a model accepts, or refuse it with the cause.

Decoders are large C libraries reading a stranger's bytes, so they run only in worker processes.
Nothing imported from here loads one.
"""

from sureloop_storage.images.formats import MIME_TYPES, looks_like_image
from sureloop_storage.images.outcomes import Image, ImageRefused
from sureloop_storage.images.pool import ImagePool

__all__ = ["MIME_TYPES", "Image", "ImagePool", "ImageRefused", "looks_like_image"]
