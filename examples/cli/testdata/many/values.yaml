generation: 0
