"""Backends whose model is run by something else: a server, or vLLM in this process.

Each is a `Source` of tokens. One `Stepper` cuts them into steps, and a file per kind of server speaks to it.
"""
