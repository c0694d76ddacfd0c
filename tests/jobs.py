"""Random jobs as Hypothesis tests take them."""

import tempfile
from contextlib import contextmanager

from hypothesis import Phase, note, settings
from hypothesis import strategies as st

from reference import Job
from support import Project

CHOICES = st.randoms(use_true_random=False)  # Hypothesis makes each choice, so it can shrink a job

# Each try is a build, so stop at one small job: explaining it, or shrinking other failures too, takes minutes.
ONE_FAILURE = settings(phases=[Phase.generate, Phase.shrink], report_multiple_bugs=False)


@contextmanager
def random_job(rng):
    """A job in a folder of its own. A test that fails prints its schema and tables."""
    with tempfile.TemporaryDirectory() as folder:
        job = Job(rng).write(Project(folder))
        note(job.describe())
        yield job


def float_features(shapes):
    """By type, the features that `x` or `edge_attr` can hold exactly. The jobs' whole numbers are too large."""
    return {
        owner: [
            name
            for name, feature in shape.features.items()
            if feature.dtype.startswith("float") or (feature.type, feature.dtype) == ("sparse_k", "int64")
        ]
        for owner, shape in shapes.items()
    }
