import pytest

pytest.register_assert_rewrite("tests.lab.studies.reading.schemas")
