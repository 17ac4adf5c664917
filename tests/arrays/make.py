#!/usr/bin/env python3
"""Writes the arrays beside it with NumPy itself. Each holds 0 to 23, as 2 x 3 x 4 unless it says otherwise."""

from pathlib import Path

import ml_dtypes
import numpy

values = numpy.arange(24).reshape(2, 3, 4)
arrays = {
    "float": values.astype("<f4"),
    "double": values.astype("<f8"),
    "int": values.astype("<i4"),
    "half": values.astype("<f2"),
    "bfloat16": values.astype(ml_dtypes.bfloat16),
    "bfloat16_bits": values.astype(ml_dtypes.bfloat16).view("<u2"),
    "fp8_e4m3": values.astype(ml_dtypes.float8_e4m3fn),
    "fp8_e5m2": values.astype(ml_dtypes.float8_e5m2),
    "fp8_e4m3_fnuz": values.astype(ml_dtypes.float8_e4m3fnuz),
    "fp8_e5m2_fnuz": values.astype(ml_dtypes.float8_e5m2fnuz),
    "big_endian_fortran": numpy.asfortranarray(values.astype(">f4")),
    "complex_fortran": numpy.asfortranarray(values.astype("<f4").view("<c8")),
    "thousands": values * 1000,
    "records": numpy.zeros(2, dtype=[("a", "<f4"), ("b", "<i4")]),
}
for name, array in arrays.items():
    numpy.save(Path(__file__).with_name(name), array)
