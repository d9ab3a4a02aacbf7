"""From text to formulas, and from formulas to numbers and LaTeX."""
