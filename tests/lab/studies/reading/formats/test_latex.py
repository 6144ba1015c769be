"""LaTeX tables."""

import pytest
from tests.lab.studies.reading.schemas import check, read, table

LATEX = r"""
\begin{table}[t] \centering \caption{Ablation of \emph{a} and b.} % y & not \\ this
\resizebox{\linewidth}{!}{\begin{tabular}{@{}l|cc>{\bfseries}c p{2cm}@{}}
\toprule
\multirow{2}{*}{\#} & \multicolumn{2}{c}{Parts} & \multicolumn{2}{c}{Results} \\
\cmidrule(lr){2-3} \cmidrule(l){4-5}
 & \textbf{a} & \makecell{b \\ ~} & y (\%) $\uparrow$ & Loss \\ \midrule
(a) & \xmark & $10^{-3}$ & $10.5_{\pm 0.2}$ & 0.31 \\
(b) & \xmark & $3\times10^{-2}$ & 9.5$^\dagger$ & 0.35 \\[2pt] \hline
\rowcolor{gray!10} (c)~\cite{x} & \ding{51} & $10^{-3}$ &
   \textbf{14.5}{\scriptsize\textcolor{green}{(+4.0)}} & 0.21 \\
(d) & \cmark & $3\times10^{-2}$ & \underline{13.5} $\pm$ 0.1 & 0.25 \\
\bottomrule
\end{tabular}}
\end{table}
"""


def test_latex_rows_may_share_a_line(write):
    body = r" \\ ".join(table("a & b & y", "{a} & {b} & {y}"))
    check(read(write(rf"\begin{{tabular}}{{ccc}} {body} \\ \end{{tabular}}", "paper.tex")))


def test_latex(write):
    check(read(write(LATEX, "paper.tex")))
    check(read(write(table(r"a & b & y \\ \hline", r"{a} & {b} & {y} \\"), "rows.tex")))
    with pytest.raises(ValueError, match=r"2 tables, 1 \(Ablation of a and b\.\)"):
        read(write(LATEX * 2))


def test_a_change_after_a_value_is_not_read(write):
    rows = table(r"a & b & y \\ \hline", r"{a} & {b} & {y}$_{{\downarrow 1.5}}$ \\")
    check(read(write(rows, "rows.tex")))
