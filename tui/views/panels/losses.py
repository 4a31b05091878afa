"""The loss panel: a sparkline of each split's loss on a shared scale, dimmed after the displayed epoch."""

import numpy as np

from core.data.metadata import SPLIT_NAMES
from tui.plots.canvas import Canvas
from tui.views.curves import get_metric_series
from tui.views.panels.panel import Panel

BLOCKS = np.array(list(" ▁▂▃▄▅▆▇█"))


class LossPanel(Panel):
    """Shows the loss history and the displayed epoch's loss for each split."""

    BORDER_TITLE = "Loss"

    def draw_canvas(self, canvas: Canvas) -> None:
        snapshot, palette = self.snapshot, self.palette
        rewound_frame = snapshot.frame if snapshot.frame_mode == "rewound" else None
        history = snapshot.curves.get(snapshot.settings.seed if rewound_frame else snapshot.seed, [])
        splits = list(snapshot.split_sizes) or ["train"]
        row_height = 1 + (self.screen.size.height >= 36) + (self.screen.size.height >= 54)
        self.set_content_height(row_height * len(splits))
        losses = {split: get_metric_series(history, split, "loss") for split in splits}
        max_loss = max(np.max(values, initial=1e-9, where=np.isfinite(values)) for _, values in losses.values())
        label_width = max(len(self.format_split_name(split)) for split in splits) + 1
        displayed_epoch = rewound_frame or (
            snapshot.best if snapshot.frame_mode == "kept" and not snapshot.state.is_active else snapshot.latest
        )
        for index, (split, (epochs, values)) in enumerate(losses.items()):
            lines = canvas[index * row_height : (index + 1) * row_height]
            lines.write_text(0, row_height - 1, self.format_split_name(split), palette.muted)
            if displayed_epoch and split in displayed_epoch.metrics:
                loss = displayed_epoch.metrics[split]["loss"]
                lines.write_right_aligned(lines.width, row_height - 1, f"{loss:.3f}" if loss < 100 else f"{loss:.0e}")
            sparkline = lines[::-1, label_width:-7]
            if len(epochs) and sparkline.chars.size:
                sampled_epochs = np.linspace(epochs[0], epochs[-1], sparkline.width)
                fractions = np.nan_to_num(np.interp(sampled_epochs, epochs, values) / max_loss, nan=1).clip(0, 1)
                eighths = (
                    np.maximum(np.rint(fractions * (8 * row_height - 1)), 1) - 8 * np.arange(sparkline.height)[:, None]
                )
                is_later = sampled_epochs > (rewound_frame.epoch if rewound_frame else np.inf)
                colors = np.where(is_later, palette.faint, palette.get_color(SPLIT_NAMES.index(split)))
                sparkline.draw_chars(BLOCKS[eighths.clip(0, 8).astype(int)], colors)
