# JUnit and Gson read these by reflection. The Makefile adds a rule for each class of the tests.
-keepattributes Signature,RuntimeVisible*,InnerClasses,EnclosingMethod
