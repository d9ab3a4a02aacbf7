/* Gradient descent and Adam. The compiler vectorises these loops by itself. */
#include <math.h>
#include <stddef.h>

#include "minipinn.h"

/* theta <- theta - lr g */
void mp_gd(size_t n, double *theta, const double *gradient, double lr) {
    for (size_t i = 0; i < n; i++) theta[i] -= lr * gradient[i];
}

/* Keep running means of g and g^2, undo their bias towards the zero they started from, and step
 * by their ratio:   theta <- theta - lr mean / (sqrt(square) + eps)     */
void mp_adam(size_t n, double *theta, const double *gradient, double *mean, double *square,
             double lr, double beta1, double beta2, double eps, double count) {
    double unbias1 = 1 / (1 - pow(beta1, count)), unbias2 = 1 / (1 - pow(beta2, count));
    for (size_t i = 0; i < n; i++) {
        mean[i] = beta1 * mean[i] + (1 - beta1) * gradient[i];
        square[i] = beta2 * square[i] + (1 - beta2) * gradient[i] * gradient[i];
        theta[i] -= lr * unbias1 * mean[i] / (sqrt(unbias2 * square[i]) + eps);
    }
}
