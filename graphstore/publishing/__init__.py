"""Write a run's outputs into the graph, so that readers always see one whole run."""
