"""The blind method `dcgmm-iva`. `method.py` composes its steps."""
