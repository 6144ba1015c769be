"""Sphinx's settings for the manual."""

import wwbcore

project = "wwbcore"
release = wwbcore.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = f"wwbcore {release}"
html_show_copyright = False
myst_heading_anchors = 3

_FOREIGN_BASES = [
    *("BaseEstimator", "BaseSampler", "RegressorMixin", "_MetadataRequester", "BaseModel"),
    *("BaseException", "Mapping", "object", "tuple"),
]
autodoc_default_options = {
    "members": True,
    "undoc-members": True,
    # Ours are shown, and those of libraries' base classes are not.
    "inherited-members": ", ".join(_FOREIGN_BASES),
    "exclude-members": "model_config, set_predict_request, set_score_request",
}
autodoc_typehints = "none"
# Reading them rewrites the annotations of pydantic's base class, which later imports then refuse.
autodoc_use_type_comments = False
napoleon_google_docstring = False
# Types are plain words here, which must not be looked up as names.
napoleon_use_param = napoleon_use_rtype = False
