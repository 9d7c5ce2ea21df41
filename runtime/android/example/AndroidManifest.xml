<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android"
    xmlns:tools="http://schemas.android.com/tools"
    package="example.chat">

    <uses-sdk android:minSdkVersion="24" android:targetSdkVersion="36" />

    <!-- ONNX Runtime's package adds these two, and the provider below, for its telemetry. -->
    <uses-permission android:name="android.permission.INTERNET" tools:node="remove" />
    <uses-permission android:name="android.permission.ACCESS_NETWORK_STATE" tools:node="remove" />

    <application android:label="Chat" android:theme="@android:style/Theme.Material.Light.NoActionBar">
        <provider android:name="ai.onnxruntime.TelemetryInitializer" tools:node="remove" />

        <!-- Turning the phone keeps the activity, and so the open bundle. -->
        <activity
            android:name="example.chat.ChatActivity"
            android:configChanges="orientation|screenSize|screenLayout|smallestScreenSize|keyboardHidden"
            android:exported="true"
            android:windowSoftInputMode="adjustResize">
            <intent-filter>
                <action android:name="android.intent.action.MAIN" />
                <category android:name="android.intent.category.LAUNCHER" />
            </intent-filter>
        </activity>
    </application>
</manifest>
