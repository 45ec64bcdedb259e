"""Which steps are timed, on both sides."""

STEPS_IN_A_LINE = 5
"""The host waits for the GPU only after so many."""
WARM_STEPS = 10
STEPS = 35
