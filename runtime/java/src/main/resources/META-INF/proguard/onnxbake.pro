# Native code looks up ONNX Runtime's classes by name.
-keep class ai.onnxruntime.** { *; }

# ONNX Runtime 1.23 lacks this class, and the method that returns it.
-dontwarn ai.onnxruntime.OrtEpDevice

# ONNX Runtime's Android package has these annotations, but does not depend on their library.
-dontwarn androidx.annotation.*
