"""Runs the slice stage in this process, where a test can afford hundreds of edits."""

import os
from unittest import mock

from shaderbuild.api import Request
from shaderbuild.facts import Facts
from shaderbuild.files import Files, Reader
from shaderbuild.graph import Graph
from shaderbuild.project import Project, Settings
from shaderbuild.store import Store
from shaderbuild_frontend_hlsl import slicer
from shaderbuild_frontend_hlsl.slicing import openings, unit

# Enough text for the short path to apply.
FILLER = "".join(f"float filler{n}(float x) {{ return {'x + ' * 40}x; }}\n" for n in range(25))


class Slices:
    def __init__(self, project, monkeypatch):
        monkeypatch.chdir(project.root)
        monkeypatch.setattr(unit, "_starts", {})
        self.root, self.store = str(project.root), Store(str(project.cache))
        self.graph, self.scope = Graph(Project(Files(self.root), Settings())), os.urandom(8)

    def all(self):
        """Each artifact's products and reads, as one long-lived worker makes them."""
        return self._run(Facts(self.store, self.scope))

    def clean(self):
        """The same from workers that remember nothing."""
        facts = Facts(self.store, os.urandom(8))
        facts.recall = facts.remember = lambda *_: None
        with mock.patch.object(unit, "_starts", {}), mock.patch.object(openings.Opener, "offer"):
            return self._run(facts)

    def _run(self, facts):
        files, found = Files(self.root), {}
        for item in self.graph.artifacts:
            stage, reader = self.graph.chains[item.shader].steps[0].stage, Reader(files)
            request = Request(stage.params, self.graph.given(item), [], stage.tools, reader, facts)
            products = slicer.run(request).products
            for data in products.values():
                self.store.add(data)
            found[item.path] = (products, list(reader.reads))
        return found
