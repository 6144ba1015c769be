"""asv: a streamed sweep, from drawing its tables to writing its shards."""

import tempfile

import wwbcore


class Stream:
    param_names = ("output",)
    params = (["summary", "shards", "purchases"],)

    def setup(self, output):
        from wwblab import sweeps

        self.sweeps = sweeps

    def time_sweep(self, output):
        with tempfile.TemporaryDirectory() as folder:
            self.sweeps.run_sweep(
                self.sweeps.Synthetic(2**17, n_factors=4),
                ["gp-effect"],
                [8],
                out=None if output == "summary" else folder,
                purchases=output == "purchases",
            )

    def peakmem_sweep(self, output):
        self.time_sweep(output)


def time_synthetic_tables():
    wwbcore.synthetic_tables(2**14, 4)
