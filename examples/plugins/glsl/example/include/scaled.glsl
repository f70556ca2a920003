uint scaled(uint value) { return value * FACTOR; }
