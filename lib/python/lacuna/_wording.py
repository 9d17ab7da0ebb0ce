"""The library's messages name the C++ way to put a mistake right. This gives Python's."""

import re

_PHRASES = {
    r"assign (?:it|that) to a Matrix first(?:, or use elementwise.*)?": "call its to_dense() first",
    r"assign it to a Vector or Matrix first": "call its to_dense() first",
    r"use sparse\(D\), or assign it to a Matrix": "use SparseMatrix(D)",
    r"Which::(\w+)": r'which="\1"',
    r"\(D \+ adjoint\(D\)\)": "(D + D.H)",
    r"pass SparseMatrix\(rows, cols\)": "pass SparseMatrix((rows, cols))",
    r"pass a BlockStatus instead": "pass status=BlockStatus() instead",
    r"Js\.values\(\)": "Js.values",
    r"such as inverse\(S\)": "such as a solver",
    r"(?:hide (?:it|its operands) with constant\(\)|read its constant\(\)|make it from constant\(A\))": "use its detach()",
    r"^Blocks:": "blockdiag:",
    r"set the option (\w+) to false or true": r"pass \1=False or \1=True",
    r"set the option (\w+) to true": r"pass \1=True",
    r"set the option (\w+) to false": r"pass \1=False",
    r"read them with a std::complex type": "pass a complex dtype",
    r"Compression::gzip": "compress=True",
    r"use (?:cast<U>\(\), real\(\) or abs\(\)|real\(\), imag\(\) or abs\(\))": "use .real, .imag or abs()",
    r"use abs\(\), real\(\) or imag\(\)": "use abs(), .real or .imag",
}


def in_python(message: str) -> str:
    for phrase, wording in _PHRASES.items():
        message = re.sub(phrase, wording, message)
    return message
