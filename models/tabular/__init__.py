"""Pipelines of scikit-learn, LightGBM, XGBoost and CatBoost, trained on seeded data and converted to ONNX."""
