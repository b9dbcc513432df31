"""Turn an image into a copy to keep and pictures that a model accepts, or refuse it with the cause.

Nothing imported from here loads a decoder.
"""

from sureloop_storage.images.formats import MIME_TYPES, looks_like_image

__all__ = ["MIME_TYPES", "looks_like_image"]
