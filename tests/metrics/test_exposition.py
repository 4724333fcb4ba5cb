"""The cached rendering is prometheus-client's own, byte for byte."""

import gzip
import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.exposition import choose_encoder

from exporter.config.principals import Access, Principal
from exporter.config.settings import Expect, Source
from exporter.ledger.reads import PrincipalState, ProbeResult, Store
from exporter.metrics.exposition import Exposition
from exporter.metrics.families import PER_EXPORTER, PER_PRINCIPAL
from exporter.model.failures import Failure, Reason
from exporter.model.summaries import Account, IndexSummary, Scope, ToolsSummary
from exporter.upstream.secrets.credentials import Kind
from harness import ROOT
from harness.processes import http

PROMETHEUS_2 = "application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.5,*/*;q=0.1"
PROMETHEUS_3 = "application/openmetrics-text;version=1.0.0;escaping=allow-utf-8;q=0.6,text/plain;version=0.0.4;q=0.3"
ACCEPTS = ["", PROMETHEUS_2, PROMETHEUS_3] + [
    f"text/plain;version=1.0.0;escaping={scheme}" for scheme in ("allow-utf-8", "underscores", "dots", "values")
]

text = st.text(st.sampled_from('\\"\n{},= ') | st.characters(codec="utf-8"), max_size=5)
count = st.integers(0, 2**48)
failures = st.builds(Failure, st.sampled_from(Reason), text)
accounts = st.builds(Account, text, text, st.sampled_from(Scope), st.just("needs_reauth") | text, text, text, text)
indexes = st.builds(IndexSummary, st.frozensets(text, max_size=2), st.lists(accounts, max_size=3).map(tuple))
tools = st.builds(ToolsSummary, count, st.dictionaries(text, count, max_size=3), count, count)
principals = st.builds(
    Principal,
    name=text,
    org=text,
    access=st.just(Access("", None, None, frozenset(Source))),
    labels=st.dictionaries(st.sampled_from(["team", "Zone", "_x"]), text),
    expect=st.sampled_from([Expect(), Expect(present=["web"], absent=["social"])]),
)
probes = st.dictionaries(
    text, st.builds(ProbeResult, st.none() | st.just("timeout"), st.floats(0, 2e9), count), max_size=2
)
changes = st.tuples(st.integers(0, 2), principals, st.sampled_from(Kind), indexes | failures, tools | failures, probes)


@given(st.lists(st.tuples(changes, st.sampled_from([0, math.inf])), max_size=4), st.sampled_from(ACCEPTS))
def test_it_equals_the_librarys_output_after_every_change(steps, accept):
    store = Store()
    exposition = Exposition(store, process_metrics=False)
    encoder, content_type = choose_encoder(accept)

    def compare():
        got_type, chunks = exposition.scrape(accept)
        assert (got_type, b"".join(chunks)) == (content_type, encoder(exposition.registry))

    for (slot, principal, kind, index, listed, results), lifetime in steps:
        state = store.principals.setdefault(slot, PrincipalState(principal))
        state.principal = principal  # a reload, which the scrape must notice by itself
        compare()
        state.kind, state.probes = kind, results
        state.index.record(index, 0.25, lifetime)
        state.tools.record(listed, 0.5, math.inf)
        exposition.refresh(state)
        compare()
        state.tools.expires_at = 0  # and so with expiry
        compare()


@pytest.mark.parametrize(
    ("accept", "content_type"),
    [("*/*", "text/plain; version=0.0.4"), (PROMETHEUS_2, "application/openmetrics-text; version=1.0.0")],
)
def test_content_negotiation_and_gzip(serve, bot, accept, content_type):
    exporter = serve(bot)
    exporter.after_reads(2)
    with http.stream("GET", f"{exporter.url}/metrics", headers={"Accept": accept, "Accept-Encoding": "gzip"}) as reply:
        body = gzip.decompress(b"".join(reply.iter_raw()))
    assert reply.headers["Content-Type"].startswith(content_type)
    assert b'corespeed_tools_listed{org="acme",principal="bot"} 22.0\n' in body
    assert body.endswith(b"# EOF\n") == ("openmetrics" in accept)
    plain = http.get(f"{exporter.url}/metrics?name[]=corespeed_tools_listed", headers={"Accept-Encoding": "identity"})
    assert "Content-Encoding" not in plain.headers
    assert plain.text.count("\n") == 3


def test_the_docs_name_the_same_metrics_and_labels_as_the_code():
    rows = re.findall(r"^\| `(corespeed_\w+)` \|([^|]*)\|", (ROOT / "docs/metrics.md").read_text(), re.MULTILINE)
    documented = {name: tuple(re.findall(r"`(\w+)`", labels)) for name, labels in rows}
    assert documented == {family.name: family.labels for family in PER_PRINCIPAL + PER_EXPORTER}
