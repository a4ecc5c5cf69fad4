"""Names the species of an iris, with the weights of the model `iris` in BentoML's store."""

import json
import math
import os

import bentoml


@bentoml.service(traffic={"timeout": 10})
class Iris:
    model = bentoml.models.BentoModel("iris:latest")

    def __init__(self) -> None:
        with open(self.model.path_of("weights.json")) as file:
            self.fit = json.load(file)

    @bentoml.api
    def predict(self, flower: list[float]) -> dict:
        """Softmax regression on the length and width of the sepal, then of the petal."""
        rows = zip(self.fit["weights"], self.fit["bias"])
        scores = [bias + sum(w * x for w, x in zip(weights, flower, strict=True)) for weights, bias in rows]
        best = max(scores)
        probability = 1 / sum(math.exp(score - best) for score in scores)
        return {
            "species": self.fit["classes"][scores.index(best)],
            "probability": round(probability, int(os.environ["IRIS_DIGITS"])),
        }
