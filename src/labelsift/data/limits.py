"""How much is read before the input is refused."""

MAX_FILE_BYTES = 2**30
MAX_PIXELS = 160_000_000
MAX_JPEG_PIXELS = 250_000_000  # phones take 200 million, and a JPEG decodes at reduced size
MAX_CLASSES = 30_000
MAX_ROWS = 5_000_000
MAX_CELLS = 100_000_000
