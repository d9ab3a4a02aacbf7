"""The makers of problems for trust.py, by family. Each takes a Draw and returns a Case."""

from collections.abc import Sequence
from typing import NamedTuple

from . import branches, growth, inputs, modes, names, narrow, scales


class Family(NamedTuple):
    in_one: Sequence  # the makers of problems in one coordinate
    in_two: Sequence = ()
    share_in_two: float = 0.08
    doubtful: Sequence = ()  # the makers of problems that it is right to refuse or to flag
    share_doubtful: float = 0


# Traps for the fit itself. The family "loose" draws from these, with a loose tolerance.
FITS = {
    "narrow": Family(
        [
            narrow.heated_rod,
            narrow.insulating_film,
            narrow.absorbing_sheet,
            narrow.dose,
            narrow.cull,
            narrow.struck_spring,
        ],
        [narrow.hot_spot, narrow.heated_plate],
    ),
    "layers": Family(
        [narrow.outflow_layer, narrow.reaction_layers, narrow.inner_layer, narrow.two_materials],
        [narrow.two_plates],
    ),
    "holes": Family([narrow.thin_wire, narrow.small_bead, narrow.slit], [narrow.pinhole], 0.25),
    "instability": Family(
        [
            growth.epidemic,
            growth.tipping,
            growth.pitchfork,
            growth.balanced_pole,
            growth.unstable_orbit,
        ],
        [growth.unstable_rod],
    ),
    "regrowth": Family([growth.valley, growth.seasons, growth.relapse], [growth.fading_rod]),
    "units": Family(
        [scales.circuit, scales.decay_chain, scales.cantilever, scales.cooling_fin], [scales.wafer]
    ),
}

# Traps in how a problem is read, and in what is claimed for its result. The doubtful shares add up
# to nearly one family, which is 3% of all problems.
CLAIMS = {
    "poles": Family([branches.pellet, branches.fermenter, branches.tumour, branches.cold_wall]),
    "integrals": Family([narrow.sensor, narrow.feedback, narrow.reading], [narrow.thermostat]),
    "inner-time": Family(
        [growth.start_inside, growth.tipping_inside, growth.hindsight],
        doubtful=[growth.upright_pendulum],
        share_doubtful=0.05,
    ),
    "magnified": Family(
        [growth.rescaled, growth.difference, growth.amplified_tail],
        doubtful=[growth.below_rounding],
        share_doubtful=0.12,
    ),
    "deltas": Family(
        [narrow.beads, narrow.hammer],
        [narrow.line_source],
        doubtful=[narrow.dipole, narrow.point_source],
        share_doubtful=0.12,
    ),
    "names": Family(
        [names.radial, names.namesake],
        doubtful=[names.ring, names.function_of_field],
        share_doubtful=0.16,
    ),
    "edge-modes": Family(
        [modes.edge_mode, modes.two_edges, modes.loaded_end], [modes.surface_wave]
    ),
    "inputs": Family(
        [inputs.fine_table, inputs.schedule, inputs.second_stage],
        doubtful=[inputs.coarse_table, inputs.rough_first_stage, inputs.short_first_stage],
        share_doubtful=0.18,
    ),
    "several": Family(
        [branches.tank, branches.absorption],
        [branches.outflow],
        doubtful=[branches.emptied_tank, branches.missing_inflow, branches.swapped_rates],
        share_doubtful=0.25,
    ),
    "error-bars": Family(
        [inputs.even_noise, inputs.two_instruments, inputs.few_with_sigma],
        doubtful=[inputs.nothing_to_spare],
        share_doubtful=0.08,
    ),
    "stiff": Family([scales.robertson, scales.enzyme, scales.radicals]),
}
