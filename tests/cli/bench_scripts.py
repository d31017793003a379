"""The arithmetic of bench/, on made-up times. It needs bench/ on PYTHONPATH, and nothing else."""

import unittest

import common
from report import Comparison

SHAPES = [
    common.Shape("square", "prefill", 1, 1, 1, 1000, 1000, 250, 0),
    common.Shape("causal", "prefill", 1, 1, 1, 2, 3, 1, 1),
    common.Shape("step", "decode", 1, 1, 1, 1, 100, 32, 0),
]


def report(*rows):
    results = common.parse_results("\n".join([",".join(common.COLUMNS), *rows]))
    return Comparison(SHAPES, results, {"matrix_flops": 4e14}).markdown()


class Report(unittest.TestCase):
    def test_counts_only_the_pairs_that_are_seen(self):
        assert SHAPES[1].flops("forward") == 4 * (2 + 3)
        assert SHAPES[1].flops("backward") == 10 * (2 + 3)

    def test_takes_the_best_of_ggml_for_each_shape_and_a_geometric_mean(self):
        text = report(
            "vkattn,square,forward,10,",
            "vkattn,causal,forward,10,",
            "ggml-cm1,square,forward,80,",
            "ggml-cm2,square,forward,90,",
            "ggml-cm1,causal,forward,70,",
            "ggml-cm2,causal,forward,20,",
        )
        assert "| square | 10.0 (25%) |" in text
        assert "| 4.00 (2.00) | 2.00 (1.40) on causal | met |" in text

    def test_compares_a_quantised_cache_only_with_its_like(self):
        rows = ("vkattn,step,forward,20,", "ggml-cm1,step,forward,60,")
        quantised = ("vkattn-q8_0,step,forward,10,", "ggml-cm1-q8_0,step,forward,12,")
        text = report(*rows, *quantised)
        assert "| ggml-best | 3.00 (1.35) |" in text
        assert "| ggml-best-q8_0 | 1.20 (1.30) |" in text

    def test_leaves_out_a_shape_only_if_the_peer_cannot_run_it(self):
        both = ("vkattn,square,forward,10,", "torch-fa2,square,forward,10,")
        assert "| met |" in report(*both, "vkattn,causal,forward,99,")
        wrong = report(*both, "vkattn,causal,forward,nan,1", "torch-fa2,causal,forward,9,")
        assert "| no result for causal | missed |" in wrong


if __name__ == "__main__":
    unittest.main()
