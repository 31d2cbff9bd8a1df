/* Written by tools/coefficients.py. Polynomials have their highest power first. */
#define LN2_HIGH 0x1.62e42fee00000p-1
#define LN2_LOW 0x1.a39ef35793c76p-33
#define LOG2_E 0x1.71547652b82fep+0
#define SQRT_HALF 0x1.6a09e667f3bcdp-1
#define ERFCX_CENTRE 0x1.0000000000000p+2
#define STIRLING_FROM 8
static const double EXP_TAIL[] = {
    0x1.61bfa265de1dap-33,
    0x1.1f7f203581f40p-29,
    0x1.ae642c8711eaap-26,
    0x1.27e4d41d52edcp-22,
    0x1.71de3a5aa6f36p-19,
    0x1.a01a01a9e81a8p-16,
    0x1.a01a01a0196aep-13,
    0x1.6c16c16c15a6cp-10,
    0x1.1111111111111p-7,
    0x1.5555555555557p-5,
    0x1.5555555555555p-3,
    0x1.0000000000000p-1,
};
static const double LOG_TAIL[] = {
    0x1.0c039c49989c6p-3,
    0x1.0fbe95d716020p-3,
    0x1.3b1c355a8f7a2p-3,
    0x1.745cf9048dd95p-3,
    0x1.c71c720159177p-3,
    0x1.2492492476cccp-2,
    0x1.9999999999a38p-2,
    0x1.5555555555555p-1,
};
static const double ERFCX_ODD[] = {
    0x1.0967e527911a9p-30,
    -0x1.af097381d257bp-27,
    0x1.cad9b27d6d663p-24,
    -0x1.b9339da7bf70bp-21,
    0x1.7f01a118598aep-18,
    -0x1.99551e5f87e20p-16,
    -0x1.a1df4a1e543bcp-13,
    0x1.49c672b9685cep-8,
    0x1.3079edf5d9d05p-5,
    0x1.7fee004e16d41p-4,
    0x1.16ecefcfa5214p-4,
    -0x1.1df1ad154a28ep-3,
};
static const double ERFCX_EVEN[] = {
    0x1.afe473b552685p-30,
    -0x1.1904891a069b4p-26,
    0x1.31744dd9b56d0p-24,
    0x1.400a0021a32f1p-22,
    -0x1.78a738afaf645p-17,
    0x1.3be12bafabe1fp-13,
    -0x1.8d4aaa8fbedbcp-11,
    -0x1.0962386da3254p-6,
    -0x1.0fb06dfee4790p-4,
    -0x1.9ddb23c3e0c24p-4,
    0x1.f7f5df66fc17fp-7,
    0x1.3ba5916e9fd7fp+0,
};
static const double STIRLING_VALUE[] = {
    -0x1.55b3a71b66a2ep-6,
    0x1.96db40614b193p-8,
    -0x1.f5ff2fdcdf048p-10,
    0x1.b94f6d6592192p-11,
    -0x1.38137ec070147p-11,
    0x1.a01a019ee0dbep-11,
    -0x1.6c16c16c16b29p-9,
    0x1.5555555555555p-4,
};
static const double STIRLING_SLOPE[] = {
    0x1.329c9079bcef2p-2,
    -0x1.47c69710dec6fp-4,
    0x1.58e68c895ad5bp-6,
    -0x1.f077209c326c0p-8,
    0x1.11110c0ff8839p-8,
    -0x1.0410410195bbfp-8,
    0x1.1111111110d4fp-7,
    -0x1.5555555555555p-4,
};
static const double STIRLING_CURVE[] = {
    -0x1.24d1c876e87ffp+2,
    0x1.1bff07a3b5495p+0,
    -0x1.0273c0acea2e4p-2,
    0x1.36483713ee3aep-4,
    -0x1.1111065760c00p-5,
    0x1.8618617b7b459p-6,
    -0x1.11111111100fbp-5,
    0x1.5555555555555p-3,
};
