"""Pictures that move: one figure on fixed scales, redrawn by an animation or by sliders."""

import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from minipinn import plots
from minipinn.checks import optional
from minipinn.plots import fields
from minipinn.plots.fields import Quantity, Slice

SLIDER_STEPS = 100
Frame = Sequence[Slice]  # one slice of each quantity


class Screen:
    """A panel for each quantity, whose scale holds all of that quantity's slices."""

    def __init__(self, quantities: Sequence[Quantity], style: Mapping[str, Any]) -> None:
        self.style = style
        self.drawn: list[Any] = []
        shape = plots.true_shape(quantities[0].slices[0].axes)
        self.panels = plots.panels(1, len(quantities), shape)[0]
        self.figure = self.panels[0].figure
        self.scales = [fields.colour_scale(q, style) if q.is_map else None for q in quantities]
        self.show([quantity.slices[0] for quantity in quantities])
        for quantity, panel in zip(quantities, self.panels, strict=True):
            axes = quantity.slices[0].axes
            if quantity.is_map:
                plots.colour_bar(panel.get_images()[0], [panel], quantity.label)
            else:
                (x,) = axes.values()
                panel.update_datalim(np.c_[x, x], updatey=False)
                panel.update_datalim(np.vstack([np.c_[x, one.values] for one in quantity.slices]))
                panel.autoscale_view()
                fields.key(panel, [*panel.get_lines(), *panel.collections], loc="upper right")
            xlabel, ylabel, *_ = *axes, quantity.label
            plots.space_ticks(plots.labelled(panel, xlabel, ylabel, quantity.slices[0].title))
            panel.set(autoscale_on=False, **fields.only("panel", style))
        self.figure.draw_without_rendering()
        self.figure.set_layout_engine("none")  # so that nothing jumps, and a redraw is quick

    def show(self, frame: Frame) -> None:
        while self.drawn:
            self.drawn.pop().remove()
        for panel, piece, scale in zip(self.panels, frame, self.scales, strict=True):
            if scale:
                self.drawn += fields.on_map(panel, piece, scale)
            else:
                self.drawn += fields.on_line(panel, piece, fields.only("curve", self.style))
            if "title" not in self.style:
                plots.set_title(panel, piece.title)

    def png(self) -> bytes:
        picture = io.BytesIO()
        self.figure.savefig(picture, format="png", dpi=80, bbox_inches=self.figure.bbox_inches)
        return picture.getvalue()


def animation(quantities: Sequence[Quantity], style: Mapping[str, Any], interval: float) -> Any:
    """A frame for each of the quantities' slices."""
    import matplotlib.pyplot as plt
    from matplotlib.animation import FuncAnimation

    class Film(FuncAnimation):
        def _repr_html_(self) -> str:
            plt.close(screen.figure)  # or a notebook would also show it standing still
            return self.to_jshtml()

    screen, frames = Screen(quantities, style), [*zip(*(q.slices for q in quantities), strict=True)]
    redraw: Any = screen.show
    return Film(screen.figure, redraw, frames, interval=interval)


def sliders(
    samples: Sequence[Quantity],
    style: Mapping[str, Any],
    intervals: Mapping[str, tuple[float, float]],
    frame_at: Callable[[dict[str, float]], Frame],
) -> Any:
    """A slider for each interval, above a picture. `samples` set its scales."""
    import matplotlib.pyplot as plt

    widgets = optional("ipywidgets", "tutorials")
    screen = Screen(samples, style)
    plt.close(screen.figure)
    knobs: dict[str, Any] = {}
    picture = widgets.Image(value=screen.png(), format="png")
    picture.layout.align_self = "flex-start"

    def redraw(_: Any) -> None:
        screen.show(frame_at({name: knob.value for name, knob in knobs.items()}))
        picture.value = screen.png()

    for name, (low, high) in intervals.items():
        step = (high - low) / SLIDER_STEPS
        knobs[name] = widgets.FloatSlider(
            low, min=low, max=high, step=step, description=name, readout_format=".3g"
        )
        knobs[name].observe(redraw, "value")
    return widgets.VBox([*knobs.values(), picture])
