extends: ./single.yaml
beans:
  Orders:
    batch: { size: 100 }
