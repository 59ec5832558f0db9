objects: 50
version: 0
image: example.com/app:1.0
