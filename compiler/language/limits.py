"""What a spec may ask for. `docs/spec.md` states the same numbers."""

FILE_BYTES = 200_000
YAML_DEPTH = 20
YAML_VALUES = 5_000  # with aliases written out
ALIASES = 100
EXTENDS_DEPTH = 10
ATTACHED_BYTES = 4_000_000  # of a table that a spec names
TABLE_ROWS = 10_000  # for `table`, whose numbers are written into the module

EXPRESSION_LENGTH = 10_000
EXPRESSION_DEPTH = 40
EXPANDED_DEPTH = 100  # with definitions written out
EXPANDED_SIZE = 500_000
OPERATIONS = 30_000  # over the whole spec; a function costs FUNCTION_COST
FUNCTION_COST = 20

DERIVATIVE_ORDER = 8
EXPONENT = 1_000
NUMBER_BITS = 4_096
SUM_TERMS = 1_000
VECTOR_LENGTH = 1_000
RANDOM_VARIABLES = 1_000
INDICES = 4  # of a tensor
MATRIX_ORDER = 4  # for `det` and `inverse`
ERRORS = 50

# Function calls. ES-BGK in 3D3V with the H1 loss, the heaviest real spec tried, takes 2.5 million to analyse.
ANALYSIS_WORK = 4_000_000
WRITING_WORK = 10_000_000  # for the module, and again for the derivation
