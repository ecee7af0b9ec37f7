"""DICOM associations and TLS. Nothing else imports pynetdicom: its types, its errors and its log end here."""
