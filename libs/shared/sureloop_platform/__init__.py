"""What only Sureloop's own services share. It is not part of `sureloop-sdk`."""
