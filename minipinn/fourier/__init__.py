"""The two-layer network as users describe it. These files connect a Problem to core/.

network.py has FourierNet, starts.py its initialisations, and own_start.py those that users supply.
symbol.py reads σ from the equation. For Informed() without sigma, data_spectrum.py finds the
frequencies in the problem's data, and response.py the waves that answer them.
"""
