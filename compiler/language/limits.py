"""What a spec may ask for. `docs/spec.md` states the same numbers."""

FILE_BYTES = 200_000
YAML_DEPTH = 20
YAML_VALUES = 5_000  # with aliases written out
ALIASES = 100
EXTENDS_DEPTH = 10

EXPRESSION_LENGTH = 10_000
EXPRESSION_DEPTH = 40
EXPANDED_DEPTH = 100  # with definitions written out
EXPANDED_SIZE = 500_000
OPERATIONS = 30_000  # over the whole spec; a function costs FUNCTION_COST
FUNCTION_COST = 20

EXPONENT = 1_000
NUMBER_BITS = 4_096
SUM_TERMS = 1_000
VECTOR_LENGTH = 1_000
INDICES = 4  # of a tensor
MATRIX_ORDER = 4  # for `det` and `inverse`
ERRORS = 50
