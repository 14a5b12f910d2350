"""Preview a conversion to float16 or bfloat16: what it costs, and what it breaks."""
