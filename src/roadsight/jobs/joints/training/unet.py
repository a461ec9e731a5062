"""A small U-Net of standard convolutions, which are the fastest kind on a CPU."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from roadsight.inference.tiling import SIZE_MULTIPLE_PX
from roadsight.training.networks.backbones import build_convolution, normalize_brightness, upsample_2x

POOLED_BLOCK_COUNT = 7


class RowContext(nn.Module):
    """Adds horizontally pooled features, so that a steel edge is continued where debris covers it."""

    def __init__(self, channel_count: int, stride: int) -> None:
        super().__init__()
        self.block_width = SIZE_MULTIPLE_PX // stride
        self.pool = nn.AvgPool2d((1, POOLED_BLOCK_COUNT), 1, (0, POOLED_BLOCK_COUNT // 2), count_include_pad=False)
        self.hidden = nn.Sequential(
            nn.Conv2d(channel_count, channel_count, (5, 1), padding=(2, 0), bias=False),
            nn.BatchNorm2d(channel_count),
            nn.ReLU(),
        )
        self.projection = nn.Conv2d(channel_count, channel_count, (3, 1), padding=(1, 0))
        for parameter in self.projection.parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor) -> Tensor:
        context = self.projection(self.hidden(self.pool(nn.functional.avg_pool2d(features, (1, self.block_width)))))
        return features + nn.functional.interpolate(context, scale_factor=(1.0, float(self.block_width)))


class UNet(nn.Module):
    def __init__(
        self, widths: Sequence[int], output_count: int, stride: int, input_count: int = 1, has_row_context: bool = False
    ) -> None:
        """`widths` are the channel counts at strides 2, 4, 8 and so on. `stride` is that of the output: 1 or 4.

        `has_row_context` requires deskewed input.
        """
        super().__init__()
        self.encoder = nn.ModuleList([build_convolution(input_count, widths[0], 4, stride=2)])
        self.encoder.extend(
            nn.Sequential(build_convolution(in_width, width, stride=2), build_convolution(width, width))
            for in_width, width in pairwise(widths)
        )
        # Dilated along travel only: a joint is long in that direction, and nearly uniform across it.
        self.bottleneck = nn.Sequential(
            *(build_convolution(widths[-1], widths[-1], dilation=(rate, 1)) for rate in (2, 3))
        )
        self.row_contexts = nn.ModuleList(
            RowContext(width, 2 << depth) if has_row_context and 0 < depth < len(widths) - 1 else nn.Identity()
            for depth, width in enumerate(widths)
        )
        decoder_widths = list(pairwise(widths[0 if stride == 1 else 1 :][::-1]))
        self.reductions = nn.ModuleList(build_convolution(in_width, width, 1) for in_width, width in decoder_widths)
        self.decoder = nn.ModuleList(build_convolution(width, width) for _, width in decoder_widths)
        self.upscale_factor = 2 if stride == 1 else 1
        self.head = nn.Conv2d(decoder_widths[-1][1], output_count * self.upscale_factor**2, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        """Map (batch, inputs, rows, columns) to logits (batch, outputs, rows / stride, columns / stride)."""
        skips = []
        for stage, row_context in zip(self.encoder, self.row_contexts, strict=True):
            features = row_context(stage(features))
            skips.append(features)
        features = features + self.bottleneck(skips.pop())
        for reduction, stage in zip(self.reductions, self.decoder, strict=True):
            features = stage(upsample_2x(reduction(features)) + skips.pop())
        logits: Tensor = self.head(features)
        return nn.functional.pixel_shuffle(logits, 2) if self.upscale_factor == 2 else logits


class GreyUNet(UNet):
    """A U-Net whose input is a uint8 greyscale image."""

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(normalize_brightness(features))
