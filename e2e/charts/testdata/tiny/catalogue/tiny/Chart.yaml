apiVersion: v2
name: tiny
version: 1.0.0
