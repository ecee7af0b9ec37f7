"""DICOM associations and TLS, as the receiving and the sending side share them."""
