# DR-DSN (Zhou, Qiao and Xiang, AAAI 2018), with the defaults of its code.
cell: lstm
layers: 1
units: 256
reward: dr-dsn
episodes: 5
length_penalty: 0.01
epochs: 60
learning_rate: 1e-5
decay: 1  # that code sets up a decay and never applies it
weight_decay: 1e-5
