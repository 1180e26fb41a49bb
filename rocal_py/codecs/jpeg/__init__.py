"""JPEG: libjpeg-turbo decodes, and a seek index spares it what lies outside the window."""
