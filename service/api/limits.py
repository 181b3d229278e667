"""Request limits, other than the configurable ones in Config. docs/api.md lists them all."""

MIB = 1 << 20

MAX_HEADER_BYTES = 64 << 10  # the request line and the headers
MAX_REQUEST_BYTES = 16 * MIB  # a JSON body other than documents
MAX_JSON_DEPTH = 6
MAX_JSON_CONTAINERS = 200_000  # arrays and objects, which take 20 times their size once parsed
MAX_JSON_FIELDS = 100  # per object
MAX_JSON_ITEMS = 100_000  # per array
MAX_DOCUMENT_VALUES = 5_000_000  # the tokens and times of one document, decoded in one call

# Natural text has a ratio of about 4. The limit applies above GZIP_RATIO_MIN_BYTES of output.
MAX_GZIP_RATIO = 100
GZIP_RATIO_MIN_BYTES = 128 * MIB

MAX_PAGE_SIZE = 1000
MAX_WAIT_SECONDS = 86_400  # the `timeout` of a wait

UNRESERVED_BYTES = 4 * MIB  # a request that needs no more memory bypasses the budget
MAX_LARGE_REQUESTS = 16  # concurrent requests that hold a reservation
MAX_QUEUED_REQUESTS = 256  # requests that wait for a reservation
QUEUE_TIMEOUT_SECONDS = 30.0

UPLOAD_TIMEOUT_SECONDS = 60.0  # between two chunks of a body
HEADER_TIMEOUT_SECONDS = 20.0  # for a request's line and headers, in total
WRITE_TIMEOUT_SECONDS = 30.0  # the longest time that a client may accept no response data
