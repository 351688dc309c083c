import random

import pytest

import zhuyi

WORDS = {"good": ["lovely", "干净", "superb"], "bad": ["awful", "很吵", "filthy"], "food": ["noodles", "早餐", "soup"]}


@pytest.fixture(scope="session")
def reviews():
    rng, fillers = random.Random(0), ["the", "room", "was", "we", "found", "it", "quite", "so", "房间", "觉得"]
    labels = rng.choices(list(WORDS), k=300)
    return [(" ".join(rng.sample([*rng.sample(fillers, 5), rng.choice(WORDS[label])], 6)), label) for label in labels]


@pytest.fixture(scope="session")
def classifier_folder(tmp_path_factory, reviews):
    folder = tmp_path_factory.mktemp("classifier")
    zhuyi.train(reviews, folder, arch="classifier", device="cpu", lexicon={"dreadful": "bad"})
    return folder
