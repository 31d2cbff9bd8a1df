# How a problem ended. FLAT is a state of the search that never reaches a result.
cpdef enum Status:
    OK
    INVALID
    NO_ROWS
    TOO_FEW_ROWS
    NO_COLUMNS
    ONE_CLUSTER
    NO_LIKELIHOOD
    FEW_INSTRUMENTS
    SEPARATED
    BOUNDARY
    UNIDENTIFIED
    BAD_START
    STALLED
    UNFINISHED
    FLAT
