# Our label-free variant: centred features, a price per pick, and credit for each action by itself.
# These settings were chosen on the 40 training videos of TVSum's first fold.
inputs: distances
cell: gru
layers: 1
units: 32
reward: priced
price: 0.15
length_penalty: 0
epochs: 3
learning_rate: 3e-3
smoothing_picks: 6  # people rate stretches of seconds, not single frames
