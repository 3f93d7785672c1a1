# Our label-free variant: centred features, a price per pick, and credit for each action by itself.
inputs: distances
cell: gru
layers: 1
units: 32
reward: priced
price: 0.3
length_penalty: 0
epochs: 6
learning_rate: 3e-3
