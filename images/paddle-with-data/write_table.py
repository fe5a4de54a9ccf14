import sys

import numpy as np

features = (chance := np.random.default_rng(0)).normal(size=(2048, 16))
np.savetxt(sys.argv[1], np.hstack([features, features @ chance.normal(size=(16, 1))]), "%.4f", ",")
