"""What a traced call may take of the stack, as programs/painted.h measures it."""

from sanitizing import SANITIZERS

# A sanitizer puts red zones around each local variable.
EXTRA_STACK = 8192 if SANITIZERS else 1024
