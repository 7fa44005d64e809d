"""A calibration's file, and applying it: plain arithmetic on its numbers. `demur.calibration` fits one."""
