"""Races, kills and outages, against real servers."""

import resource
import sys

import psutil
import pytest

from tests.support.crowd import Crowd, assert_exactly_k, fill, stored, tokens_for
from tests.support.forked import ForkedSite
from tests.support.site import wait_for


@pytest.mark.parametrize("processes", [1, 3])
def test_twelve_racing_annotators_leave_exactly_three_labels_on_each_item(site, processes):
    fill(site, 100)
    crowd = Crowd(site.serve("--processes", processes), tokens_for(site, 12)).finish()
    assert crowd.faults == []
    assert len(crowd.acknowledged) == 300
    assert_exactly_k(site)


def test_every_acknowledged_label_survives_a_kill_once(site):
    fill(site, 200)
    crowd = Crowd(site.serve(), tokens_for(site, 16))
    wait_for(lambda: len(crowd.acknowledged) > 100)
    site.kill(site.server)
    assert set(crowd.acknowledged) <= set(stored(site))
    assert len(crowd.acknowledged) < 600
    site.serve()
    assert sorted(crowd.finish().acknowledged) == sorted(stored(site))
    assert_exactly_k(site)


def test_killing_the_servers_first_process_ends_the_rest(site):
    parent = psutil.Process(site.serve().server.pid)
    wait_for(lambda: len(parent.children(recursive=True)) == 3, what="the web and job processes")
    children = parent.children(recursive=True)
    parent.kill()

    def ended(child):
        return not child.is_running() or child.status() == psutil.STATUS_ZOMBIE

    wait_for(lambda: all(map(ended, children)))
    assert site.serve().request("GET", "/healthz")[0] == 200


def test_labelling_goes_on_after_postgresql_crashes(tmp_path, postgresql):
    site = ForkedSite(tmp_path, postgresql.url)
    try:
        site.run("migrate")
        fill(site, 150)
        crowd = Crowd(site.serve(), tokens_for(site, 6))
        wait_for(lambda: len(crowd.acknowledged) > 30)
        postgresql.stop()
        wait_for(lambda: len(crowd.faults) > 6)
        assert "not answering" in site.run("dump", "pilot", ok=False).stderr
        postgresql.start()
        assert sorted(crowd.finish().acknowledged) == sorted(stored(site))
        assert {(status, "not answering" in reply["detail"]) for status, reply in crowd.faults} == {
            (503, True)
        }
        assert_exactly_k(site)
    finally:
        site.close()


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on a running process")
def test_labelling_goes_on_after_a_full_disk(tmp_path):
    """A limit on file size makes SQLite's writes fail as they do on a full disk."""
    site = ForkedSite(tmp_path)
    try:
        fill(site, 150)
        crowd = Crowd(site.serve(), tokens_for(site, 4))
        wait_for(lambda: len(crowd.acknowledged) > 10)
        webs = psutil.Process(site.server.pid).children()
        for web in webs:
            web.rlimit(resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
        wait_for(lambda: len(crowd.faults) > 4)
        for web in webs:
            web.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        assert sorted(crowd.finish().acknowledged) == sorted(stored(site))
        assert {(status, "space" in reply["detail"]) for status, reply in crowd.faults} == {
            (503, True)
        }
        assert_exactly_k(site)
    finally:
        site.close()
