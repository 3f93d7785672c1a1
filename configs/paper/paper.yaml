# Afzal and Tahir (VISAPP 2021), as published.
cell: gru
layers: 2
units: 256
reward: paper  # equations 1 to 3, with the gradient of equation 5
epochs: 70
decay_every: 30

# The paper does not give these. They are from the code of DR-DSN, which it modifies.
episodes: 5
length_penalty: 0.01
learning_rate: 1e-5
decay: 0.1
weight_decay: 1e-5
