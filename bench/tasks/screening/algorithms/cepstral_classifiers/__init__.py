"""The paper's methods: endpoints, four kinds of cepstra and four classifiers."""
