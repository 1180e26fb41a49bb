"""Everything that exists only so that programs written for rocAL run unchanged."""
